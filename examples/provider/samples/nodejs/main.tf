terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

resource "fission_environment" "nodejs" {
  name  = "nodejs"
  image = "ghcr.io/fission/node-env"
}

resource "fission_package" "hello" {
  name        = "hello-nodejs"
  environment = fission_environment.nodejs.name
  code_path   = "${path.module}/hello.js"
}

resource "fission_function" "hello" {
  name         = "hello-nodejs"
  environment  = fission_environment.nodejs.name
  package_name = fission_package.hello.name
}

resource "fission_http_trigger" "hello" {
  name     = "hello-nodejs"
  function = fission_function.hello.name
  url      = "/hello-nodejs"
}
