#!/bin/sh
# WANT_JSON
echo "{\"user\": \"$(id -un)\"}"
