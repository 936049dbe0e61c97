#!/bin/sh
# Write a private authority's certificate, and one key that it has signed, into tls/ beside this
# script. Whoever holds that key can run code on the cluster. The authority's key is not kept.
set -eu
umask 077
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# OpenSSL 1.1.1 cannot sign in `req`, and adds its configuration's extensions to any others.
cat >"$work/config" <<CONFIG
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[party]
basicConstraints = critical, CA:FALSE
authorityKeyIdentifier = keyid
CONFIG

run() {
    openssl "$@" 2>"$work/log" || { cat "$work/log" >&2; echo "openssl $1 failed" >&2; exit 1; }
}
run req -config "$work/config" -newkey rsa:3072 -nodes -x509 -days 365 -extensions authority \
    -subj /CN=sweep-authority -keyout "$work/ca.key" -out "$work/ca.crt"
run req -config "$work/config" -newkey rsa:3072 -nodes \
    -subj /CN=sweep -keyout "$work/tls.key" -out "$work/request"
run x509 -req -in "$work/request" -days 365 -set_serial 1 -extfile "$work/config" -extensions party \
    -CA "$work/ca.crt" -CAkey "$work/ca.key" -out "$work/tls.crt"
mkdir -p tls
mv "$work/ca.crt" "$work/tls.crt" "$work/tls.key" tls/
