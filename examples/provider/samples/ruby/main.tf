terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

resource "fission_environment" "ruby" {
  name  = "ruby"
  image = "ghcr.io/fission/ruby-env"
}

resource "fission_package" "hello" {
  name        = "hello-ruby"
  environment = fission_environment.ruby.name
  code_path   = "${path.module}/hello.rb"
}

resource "fission_function" "hello" {
  name         = "hello-ruby"
  environment  = fission_environment.ruby.name
  package_name = fission_package.hello.name
  entrypoint   = "handler"
}

resource "fission_http_trigger" "hello" {
  name     = "hello-ruby"
  function = fission_function.hello.name
  url      = "/hello-ruby"
}
