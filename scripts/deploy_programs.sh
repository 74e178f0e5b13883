# shellcheck shell=bash

# The programs that the tests of deployment run. They go into .venv/bin.

# Those from conda-forge, and their packages.
declare -A conda_programs=(
  [helm]=kubernetes-helm=4.2.0
  [kube-apiserver]=kubernetes-server=1.34.3
  [etcd]=etcd=3.4.16
  [docker-compose]=docker-compose=5.5.1
)

# The folder in the cache appears whole or not at all.
install_conda_programs() {
  local packages folder partial program
  mapfile -t packages < <(printf '%s\n' "${conda_programs[@]}" | sort -u)
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/tamp/programs-$(sha256sum <<<"${packages[*]}" | cut -c 1-12)
  if [[ ! -d $folder ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "scripts/setup: there is no micromamba, so these have to be on PATH: ${!conda_programs[*]}" >&2
      return
    fi
    echo "Installing ${packages[*]} in $folder"
    mkdir -p -- "$(dirname "$folder")"
    partial=$(mktemp -d "$folder.XXXXXX")
    if ! micromamba create --yes --quiet --prefix "$partial/env" --override-channels --channel conda-forge \
      "${packages[@]}" </dev/null; then
      rm -rf -- "$partial"
      exit 1
    fi
    mv -T -- "$partial/env" "$folder" 2>/dev/null || true
    rm -rf -- "$partial"
  fi
  for program in "${!conda_programs[@]}"; do
    ln -sfn -- "$folder/bin/$program" ".venv/bin/$program"
  done
}

# Debian's package is unpacked and not installed, which would start a server on every interface.
install_prometheus() {
  [[ ! -x .venv/bin/promtool ]] && command -v apt-get >/dev/null || return 0
  local partial
  partial=$(mktemp -d)
  echo "Unpacking Prometheus into .venv/bin"
  (cd "$partial" && apt-get -q download prometheus && dpkg-deb --extract prometheus_*.deb .)
  mv -f -- "$partial"/usr/bin/{prometheus,promtool} .venv/bin/
  rm -rf -- "$partial"
}
