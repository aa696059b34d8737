#!/bin/sh
# Checks the types and the style of the page's scripts. It needs Node.js and npm.
set -eu
cd "$(dirname "$0")"

if ! cmp -s package-lock.json node_modules/.installed-lock.json; then
    npm ci --ignore-scripts --no-audit --no-fund
    cp package-lock.json node_modules/.installed-lock.json
fi
node_modules/.bin/tsc --project tsconfig.json
node_modules/.bin/eslint --max-warnings 0 .
