#!/bin/sh
# One step of a component whose whole state is a version in a file. A test steers it with files:
# NODE.fail-STEP fails the step, NODE.fail-STEP-N only its Nth call, and NODE.hold-STEP pauses it.
step=$1 node=$2/$3 version=$4
if [ "$step" = inspect ]; then
    cat "$node.version" 2>/dev/null || echo v1
else
    mkdir -p "$2"
    echo "$3 $step" >>"$2/log"
    [ -z "$version" ] || echo "$version" >"$node.version"
fi
while [ -e "$node.hold-$step" ]; do sleep 0.1; done
if [ -e "$node.fail-$step" ] || [ -e "$node.fail-$step-$(grep -cx "$3 $step" "$2/log" 2>/dev/null)" ]; then
    echo "$step <b>broke</b> {{ 6*7 }}" >&2
    exit 1
fi
