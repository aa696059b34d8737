terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

resource "fission_environment" "shell" {
  name  = "shell"
  image = "ghcr.io/fission/binary-env"
}

resource "fission_package" "hello" {
  name        = "hello-shell"
  environment = fission_environment.shell.name
  code_path   = "${path.module}/hello.sh"
}

resource "fission_function" "hello" {
  name         = "hello-shell"
  environment  = fission_environment.shell.name
  package_name = fission_package.hello.name
}

resource "fission_http_trigger" "hello" {
  name     = "hello-shell"
  function = fission_function.hello.name
  url      = "/hello-shell"
}
