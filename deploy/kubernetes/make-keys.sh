#!/bin/sh
# Write a private authority's certificate, and one key that it has signed, into tls/ beside this
# script. Whoever holds that key can run code on the cluster. The authority's key is not kept.
set -eu
umask 077
mkdir -p "$(dirname "$0")/tls"
cd "$(dirname "$0")/tls"
new="openssl req -x509 -newkey rsa:3072 -nodes -days 365"
$new -subj /CN=sweep-authority -keyout ca.key -out ca.crt \
    -addext keyUsage=critical,keyCertSign 2>/dev/null
$new -subj /CN=sweep -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE 2>/dev/null
rm ca.key
