#pragma once

#include <string>

#include "common/plugin/source_work.h"
#include "common/sources/rules.h"

// Users' folders: the leader admits and lists them, and minions open what it has listed. Both calls block.
namespace tamp::sources {

Result<FolderView> ListFolder(const Rules& rules, const SourceFolder& folder);

// `own` has the minion's flags. What they leave unset comes from the address, as does the region.
Result<SourceOpener> OpenFolder(const std::string& address, Result<s3::Settings> own);

}  // namespace tamp::sources
