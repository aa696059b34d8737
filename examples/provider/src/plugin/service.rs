//! Routes gRPC calls to a [`Provider`].

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::{Grpc, UnaryService};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use super::messages::{
    ApplyRequest, ApplyResponse, ConfigureRequest, DataRequest, DataResponse, DiagnosticsResponse,
    Empty, ImportRequest, ImportResponse, PlanRequest, PlanResponse, ReadRequest, ReadResponse,
    SchemaResponse, UpgradeRequest, UpgradeResponse, ValidateRequest,
};

/// What Terraform itself allows.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

type Answer = BoxFuture<http::Response<Body>, Infallible>;

/// What Terraform asks of a provider. Failures travel in each response's diagnostics.
#[tonic::async_trait]
pub(crate) trait Provider: Send + Sync + 'static {
    fn schema(&self) -> SchemaResponse;
    fn validate(&self, request: ValidateRequest) -> DiagnosticsResponse;
    fn upgrade(&self, request: UpgradeRequest) -> UpgradeResponse;
    fn import(&self, request: ImportRequest) -> ImportResponse;
    async fn configure(&self, request: ConfigureRequest) -> DiagnosticsResponse;
    async fn read(&self, request: ReadRequest) -> ReadResponse;
    async fn read_data(&self, request: DataRequest) -> DataResponse;
    async fn plan(&self, request: PlanRequest) -> PlanResponse;
    async fn apply(&self, request: ApplyRequest) -> ApplyResponse;
    /// Asks the calls under way to undo what they began, and to end.
    fn stop(&self);
}

#[derive(Clone)]
pub(super) struct Routes {
    pub(super) provider: Arc<dyn Provider>,
    /// Cancelled when the host asks the plugin to exit.
    pub(super) shutdown: CancellationToken,
    /// Each apply is a task of its own, which a lost connection does not drop half done.
    pub(super) applies: TaskTracker,
}

impl Routes {
    fn route(self, call: http::Request<Body>) -> Answer {
        let Self {
            provider,
            shutdown,
            applies,
        } = self;
        let path = call.uri().path();
        match path.strip_prefix("/tfplugin6.Provider/").unwrap_or(path) {
            "GetProviderSchema" => unary(call, |_: Empty| async move { provider.schema() }),
            "ValidateProviderConfig" | "ValidateDataResourceConfig" => {
                unary(call, |_: Empty| async move { Empty {} })
            }
            "ValidateResourceConfig" => {
                unary(call, |request| async move { provider.validate(request) })
            }
            "UpgradeResourceState" => {
                unary(call, |request| async move { provider.upgrade(request) })
            }
            "ImportResourceState" => unary(call, |request| async move { provider.import(request) }),
            "ConfigureProvider" => {
                unary(
                    call,
                    |request| async move { provider.configure(request).await },
                )
            }
            "ReadResource" => unary(call, |request| async move { provider.read(request).await }),
            "ReadDataSource" => unary(
                call,
                |request| async move { provider.read_data(request).await },
            ),
            "PlanResourceChange" => {
                unary(call, |request| async move { provider.plan(request).await })
            }
            "ApplyResourceChange" => {
                let answer = unary(call, |request| async move { provider.apply(request).await });
                let task = applies.spawn(answer);
                Box::pin(async {
                    task.await
                        .unwrap_or_else(|crash| Ok(Status::internal(crash.to_string()).into_http()))
                })
            }
            "StopProvider" => unary(call, |_: Empty| async move { provider.stop() }),
            "/plugin.GRPCController/Shutdown" => {
                unary(call, |_: Empty| async move { shutdown.cancel() })
            }
            // Hosts take this as "not offered" for every optional call.
            _ => Box::pin(async {
                Ok(Status::unimplemented("this provider does not offer that call").into_http())
            }),
        }
    }
}

impl Service<http::Request<Body>> for Routes {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: http::Request<Body>) -> Self::Future {
        self.clone().route(call)
    }
}

fn unary<Input, Output, Reply>(
    call: http::Request<Body>,
    handler: impl FnOnce(Input) -> Reply + Send + 'static,
) -> Answer
where
    Input: prost::Message + Default + Send + 'static,
    Output: prost::Message + Send + 'static,
    Reply: Future<Output = Output> + Send + 'static,
{
    let mut grpc = Grpc::new(ProstCodec::<Output, Input>::default())
        .max_decoding_message_size(MAX_MESSAGE_BYTES);
    Box::pin(async move { Ok(grpc.unary(Once(Some(handler)), call).await) })
}

/// A handler as a service that is called once.
struct Once<Handler>(Option<Handler>);

impl<Input, Reply, Handler> UnaryService<Input> for Once<Handler>
where
    Handler: FnOnce(Input) -> Reply,
    Reply: Future + Send + 'static,
{
    type Response = Reply::Output;
    type Future = BoxFuture<Response<Reply::Output>, Status>;

    fn call(&mut self, request: Request<Input>) -> Self::Future {
        let reply = self.0.take().map(|handler| handler(request.into_inner()));
        Box::pin(async move {
            Ok(Response::new(
                reply
                    .ok_or_else(|| Status::internal("the call was answered already"))?
                    .await,
            ))
        })
    }
}
