# shellcheck shell=bash

# Prints the folder of Kafka's jars. It is named after the list of them, so a change to that installs them anew.
kafka_jars() {
  local digest
  digest=$(sha256sum <"$(dirname "${BASH_SOURCE[0]}")/requirements/kafka.xml")
  echo "${XDG_CACHE_HOME:-$HOME/.cache}/tamp/kafka-${digest:0:12}"
}
