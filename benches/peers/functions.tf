terraform {
  required_providers {
    fission = {
      source = "terraform.local/fission/fission"
    }
  }
}

variable "names" {
  type = set(string)
}

resource "fission_environment" "node" {
  name  = "node"
  image = "ghcr.io/fission/node-env"
}

resource "fission_package" "code" {
  for_each    = var.names
  name        = each.key
  environment = fission_environment.node.name
  source_dir  = "${path.module}/${each.key}"
}

resource "fission_function" "function" {
  for_each     = var.names
  name         = each.key
  environment  = fission_environment.node.name
  package_name = fission_package.code[each.key].name
  entrypoint   = "index"
}

resource "fission_http_trigger" "route" {
  for_each = var.names
  name     = each.key
  function = fission_function.function[each.key].name
  url      = "/${each.key}"
}
