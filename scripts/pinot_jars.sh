# shellcheck shell=bash

# Prints the folder of the jars of Pinot's client. It is named after the list of them, as Kafka's is.
pinot_jars() {
  local digest
  digest=$(sha256sum <"$(dirname "${BASH_SOURCE[0]}")/requirements/pinot.xml")
  echo "${XDG_CACHE_HOME:-$HOME/.cache}/tamp/pinot-${digest:0:12}"
}
