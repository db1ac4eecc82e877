#!/bin/sh
echo "a script, as $(id -un)"
