#include "common/plugin/file_compaction.h"

namespace tamp {
namespace {

Status CheckAccount(const CompactResult& result, int64_t input_rows) {
  int64_t written = 0;
  for (const Segment& segment : result.segments) written += segment.rows;
  const RowAccount& rows = result.rows;
  if (input_rows > 0 && input_rows != rows.read) {
    return Internal("the files hold {} rows, but {} were read", input_rows, rows.read);
  }
  if (rows.read == written + rows.combined + rows.dropped) return {};
  return Internal("{} rows were read, but {} were written, {} combined and {} dropped", rows.read, written,
                  rows.combined, rows.dropped);
}

}  // namespace

Result<CompactResult> KeepIfAccounted(CompactResult result, int64_t input_rows, DeepStore& store) {
  const Status account = CheckAccount(result, input_rows);
  if (account.ok()) return result;
  for (const Segment& segment : result.segments) TAMP_TRY(store.Delete(segment.file).In(account.message()));
  return account;
}

}  // namespace tamp
