terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

# Go is compiled on the cluster, so its environment needs a builder.
resource "fission_environment" "go" {
  name          = "go"
  image         = "ghcr.io/fission/go-env"
  builder_image = "ghcr.io/fission/go-builder"
}

resource "fission_package" "hello" {
  name        = "hello-go"
  environment = fission_environment.go.name
  source_dir  = "${path.module}/src"
  deploy_type = "source"
}

resource "fission_function" "hello" {
  name         = "hello-go"
  environment  = fission_environment.go.name
  package_name = fission_package.hello.name
  entrypoint   = "Handler"
}

resource "fission_http_trigger" "hello" {
  name     = "hello-go"
  function = fission_function.hello.name
  url      = "/hello-go"
}
