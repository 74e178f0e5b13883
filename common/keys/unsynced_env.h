#pragma once

namespace rocksdb {
class Env;
}

namespace tamp::keys {

// The default environment, except that it never waits for the disk. That is safe for a cache: what a power cut leaves
// of it is either an earlier whole state, or fails a checksum and is thrown away.
rocksdb::Env* UnsyncedEnv();

}  // namespace tamp::keys
