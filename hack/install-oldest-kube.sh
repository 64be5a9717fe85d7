#!/bin/sh
# Installs conda-forge's build of the given version of the Kubernetes servers, and etcd, in FOLDER/bin.
set -eu

version=$1
folder=$2

if ! command -v micromamba >/dev/null; then
	echo "Kubernetes $version comes from conda-forge. Install micromamba, or set OLDEST_ASSETS to a folder" >&2
	echo "with etcd, kube-apiserver and kube-controller-manager." >&2
	exit 1
fi

# A module boundary, so that ./... does not search what is installed here.
mkdir -p "$(dirname "$folder")"
touch "$(dirname "$folder")/go.mod"

# Make would take what an interrupted run left for the whole.
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' INT TERM
MAMBA_ROOT_PREFIX=$(dirname "$folder")/mamba micromamba create --yes --quiet --prefix "$folder" \
	--override-channels --channel conda-forge "kubernetes-server=$version" etcd
trap - EXIT
