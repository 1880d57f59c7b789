#!/bin/sh
# Runs clang-tidy on every C file that the build compiles, except generated ones. The static
# analyser's budget per function is cut to about a fifteenth: at its default, it takes half an hour.
set -eu
cd "$(dirname "$0")/.."

sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' build/compile_commands.json |
    grep -v '\.generated\.' | sort -u | tr '\n' '\0' |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy -p build --quiet --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-Xclang --extra-arg=-analyzer-config --extra-arg=-Xclang --extra-arg=max-nodes=15000
