package main

import (
	"fmt"
	"net/http"
)

// Handler answers every call.
func Handler(writer http.ResponseWriter, _ *http.Request) {
	fmt.Fprintln(writer, "Hello from Go")
}
