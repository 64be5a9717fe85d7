#!/bin/sh
# Fills bin/programs with links to etcd, kube-apiserver, kube-controller-manager, kubectl and locust.
# Each comes from the first of these that has it:
#   1. the folder $KUBEBUILDER_ASSETS, or for locust also PATH;
#   2. conda-forge, if micromamba is on PATH;
#   3. source: hack/kube for the Go programs, a virtualenv for locust.
# It adds valkey-server and valkey-cli where conda-forge or PATH has them. Without them, the tests that need them skip.
# Nothing is installed outside bin/. With the arguments "locust VERSION" it only installs that into bin/locust-VERSION.
set -eu

kube_version=1.34.3
locust_version=2.43.3
valkey_version=9.1.0

root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/bin
programs=$bin/programs
mkdir -p "$programs"
# A module boundary, so that ./... does not search what is installed here.
touch "$bin/go.mod"

given=
if [ -d "${KUBEBUILDER_ASSETS:-}" ]; then
	given=$(cd "$KUBEBUILDER_ASSETS" && pwd)
elif [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
	echo "KUBEBUILDER_ASSETS is $KUBEBUILDER_ASSETS, which is not a folder." >&2
	exit 1
fi

# link PATH makes a program available under its own name, and fails if there is no such program.
link() {
	[ -x "$1" ] || return 1
	# The user may have put bin/programs itself in KUBEBUILDER_ASSETS or PATH.
	[ "$1" -ef "$programs/${1##*/}" ] || ln -sf "$1" "$programs/${1##*/}"
}

# once FOLDER COMMAND... runs an installer unless it has finished before. What an interrupted one left is discarded.
once() {
	folder=$1
	shift
	[ -e "$folder/.installed" ] && return
	rm -rf "$folder"
	"$@" && touch "$folder/.installed"
}

# conda FOLDER PACKAGE... fails if micromamba is absent or cannot install the packages on this platform.
conda() {
	command -v micromamba >/dev/null || return 1
	prefix=$1
	shift
	echo "Installing $* from conda-forge into ${prefix#"$root"/}"
	MAMBA_ROOT_PREFIX=$bin/mamba micromamba create --yes --quiet --prefix "$prefix" \
		--override-channels --channel conda-forge "$@" && return
	echo "micromamba could not install $*." >&2
	return 1
}

virtualenv() {
	echo "Installing locust $locust_version with pip into ${1#"$root"/}"
	python3 -m venv "$1" && "$1/bin/pip" install --disable-pip-version-check "locust==$locust_version"
}

install_kube() {
	from=$bin/kube-conda-$kube_version
	if once "$from" conda "$from" "kubernetes-server=$kube_version" "kubernetes-client=$kube_version" etcd; then
		from=$from/bin
	else
		from=$bin/kube-source
		"$root/hack/build-kube.sh" "$from"
	fi
	for name; do
		link "$from/$name"
	done
}

install_locust() {
	from=$bin/locust-$locust_version
	if ! once "$from" conda "$from" "locust=$locust_version" && ! once "$from" virtualenv "$from"; then
		echo "Could not install locust $locust_version. It needs Python 3.10 or later, with venv and pip." >&2
		echo "Install it yourself so that it is on PATH, or install micromamba, and run this again." >&2
		exit 1
	fi
}

link_valkey() {
	link "$1/valkey-server" && link "$1/valkey-cli"
}

install_valkey() {
	[ -n "$given" ] && link_valkey "$given" && return
	from=$bin/valkey-$valkey_version
	once "$from" conda "$from" "valkey-server=$valkey_version" && link_valkey "$from/bin" && return
	found=$(command -v valkey-server) && link_valkey "${found%/*}"
}

if [ "${1:-}" = locust ]; then
	locust_version=$2
	install_locust
	exit
fi

# Locust first: if it cannot be had, the user should not learn that after a long build.
{ [ -n "$given" ] && link "$given/locust"; } || link "$(command -v locust || true)" || { install_locust && link "$from/bin/locust"; }

set --
for name in etcd kube-apiserver kube-controller-manager kubectl; do
	{ [ -n "$given" ] && link "$given/$name"; } || set -- "$@" "$name"
done
if [ $# -gt 0 ]; then
	# The usual case: setup-envtest ships no kube-controller-manager.
	[ -z "$given" ] || echo "KUBEBUILDER_ASSETS has no $*; adding what is missing."
	install_kube "$@"
fi

install_valkey || echo "Could not install valkey-server $valkey_version, and PATH has none. The tests that need it will skip." >&2
