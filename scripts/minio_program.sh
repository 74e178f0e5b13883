# shellcheck shell=bash

minio_version=2025.01.20.14.49.07
minio_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tamp/minio-$minio_version

# Prints the path of MinIO's server: the pinned one, or else one on PATH. Fails if there is neither.
minio_program() {
  if [[ -x $minio_prefix/minio ]]; then
    echo "$minio_prefix/minio"
  else
    command -v minio
  fi
}
