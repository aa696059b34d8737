terraform {
  required_providers {
    fission = {
      source  = "terraform.local/fission/fission"
      version = "~> 0.1.0"
    }
  }
}

resource "fission_environment" "php" {
  name  = "php"
  image = "ghcr.io/fission/php-env"
}

resource "fission_package" "hello" {
  name        = "hello-php"
  environment = fission_environment.php.name
  code_path   = "${path.module}/hello.php"
}

resource "fission_function" "hello" {
  name         = "hello-php"
  environment  = fission_environment.php.name
  package_name = fission_package.hello.name
  entrypoint   = "hello.php::handler"
}

resource "fission_http_trigger" "hello" {
  name     = "hello-php"
  function = fission_function.hello.name
  url      = "/hello-php"
}
