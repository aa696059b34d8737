terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

# The Perl runtime has only version 1 of the interface.
resource "fission_environment" "perl" {
  name    = "perl"
  image   = "ghcr.io/fission/perl-env"
  version = 1
}

resource "fission_package" "hello" {
  name        = "hello-perl"
  environment = fission_environment.perl.name
  code_path   = "${path.module}/hello.pm"
}

resource "fission_function" "hello" {
  name         = "hello-perl"
  environment  = fission_environment.perl.name
  package_name = fission_package.hello.name
}

resource "fission_http_trigger" "hello" {
  name     = "hello-perl"
  function = fission_function.hello.name
  url      = "/hello-perl"
}
