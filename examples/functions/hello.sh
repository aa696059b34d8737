#!/bin/sh
# The smallest shell function: Fission sends what it prints.
echo "Hello from a shell script on Fission! You sent a ${REQUEST_METHOD} request."
