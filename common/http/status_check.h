#pragma once

#include "common/base/status.h"
#include "common/base/time.h"
#include "common/http/web_url.h"

namespace tamp::http {

// GETs the URL, blocking, and hangs up once the reply's head has come. No reply by the deadline is Unavailable, though
// a name server that is silent can keep the call longer. Unlike Send it shares no thread with other calls, and holds a
// bounded part of any reply, so it suits peers that may be broken.
Result<int> GetStatus(const WebUrl& url, Millis deadline);

}  // namespace tamp::http
