#!/bin/sh
# A program that goes wrong as stubs/misbehave.h does. After mere noise, it runs the real one.
case @how@ in
crash) kill -SEGV $$ ;;
hang) trap '' TERM INT; sleep 1000 & wait ;;
esac
for descriptor in 1 2; do printf '\377\376\033[31m[/bold]release ., V\000\001\n42\n' >&$descriptor; done
[ @how@ = garbage ] || exec @real@ "$@"
