resource "fission_environment" "full" {
  name              = "full"
  namespace         = "NAMESPACE"
  image             = "ghcr.io/fission/binary-env"
  version           = 2
  poolsize          = 0
  builder_image     = "ghcr.io/fission/binary-builder"
  image_pull_secret = "settings"
  keep_archive      = true
  grace_period      = 90
  variables         = { GREETING = "costs $(5)", EMPTY = "" }
  resource_requests = { cpu = "100m" }
  resource_limits   = { memory = "1Gi" }
}

resource "fission_package" "full" {
  name          = "full"
  environment   = fission_environment.full.name
  code_path     = "hello.sh"
  build_command = "build"
}

resource "fission_function" "full" {
  name                   = "full"
  environment            = fission_environment.full.name
  package_name           = fission_package.full.name
  entrypoint             = "hello.sh"
  function_timeout       = 30
  idle_timeout           = 0
  specialization_timeout = 150
  concurrency            = 20
  requests_per_pod       = 4
  resource_requests      = { memory = "64Mi" }
  secrets                = ["settings"]
  config_maps            = ["settings"]
}

resource "fission_function" "web" {
  name      = "web"
  image     = "web-server"
  port      = 8080
  max_scale = 4
}

resource "fission_http_trigger" "web" {
  name                = "web"
  function            = fission_function.web.name
  url                 = "/NAMESPACE/web"
  methods             = []
  host                = ""
  ingress_annotations = {}
}

# Its Ingress takes its name, which no other namespace may then use.
resource "fission_http_trigger" "split" {
  name                = "split-NAMESPACE"
  function_weights    = { (fission_function.full.name) = 90, (fission_function.web.name) = 10 }
  prefix              = "/NAMESPACE/split"
  keep_prefix         = true
  methods             = ["POST", "GET"]
  host                = "shop.example.com"
  create_ingress      = true
  ingress_annotations = { "example.com/team" = "shop" }
  ingress_tls_secret  = "settings"
}

resource "fission_canary_config" "split" {
  name              = "split"
  trigger           = fission_http_trigger.split.name
  old_function      = fission_function.full.name
  new_function      = fission_function.web.name
  weight_increment  = 5
  duration          = "24h"
  failure_threshold = 2
}

resource "fission_time_trigger" "nightly" {
  name     = "nightly"
  function = fission_function.full.name
  cron     = "0 3 29 2 *"
  method   = "PUT"
  subpath  = "/report"
}

resource "fission_message_queue_trigger" "orders" {
  name           = "orders"
  function       = fission_function.full.name
  topic          = "orders"
  queue_type     = "rabbitmq"
  response_topic = "replies"
  error_topic    = "failures"
  max_retries    = 3
  metadata       = { queueName = "orders" }
  secret         = "settings"
  max_replicas   = 5
}

resource "fission_watch_trigger" "jobs" {
  name          = "jobs"
  function      = fission_function.full.name
  resource_type = "job"
}
