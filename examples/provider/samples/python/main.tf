terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

resource "fission_environment" "python" {
  name  = "python"
  image = "ghcr.io/fission/python-env"
}

resource "fission_package" "hello" {
  name        = "hello-python"
  environment = fission_environment.python.name
  source_dir  = "${path.module}/src"
}

resource "fission_function" "hello" {
  name         = "hello-python"
  environment  = fission_environment.python.name
  package_name = fission_package.hello.name
  entrypoint   = "main.main"
}

resource "fission_http_trigger" "hello" {
  name     = "hello-python"
  function = fission_function.hello.name
  url      = "/hello-python"
}
