#include "common/stream/kafka_pool.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tamp::stream {
namespace {

constexpr Millis kIdleTime = std::chrono::minutes(1);
constexpr size_t kMaxIdleClients = 64;

}  // namespace

ClientPool::ClientPool() : closer_([this] { CloseClients(); }) {}

ClientPool::~ClientPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  closer_.join();
}

std::unique_ptr<Client> ClientPool::Take(const StringMap& settings) {
  const std::scoped_lock lock(mutex_);
  // The newest, so that those which are not needed grow old.
  const auto found = std::ranges::find(idle_.rbegin(), idle_.rend(), settings, &Idle::settings);
  if (found == idle_.rend()) return nullptr;
  std::unique_ptr<Client> client = std::move(found->client);
  idle_.erase(std::prev(found.base()));
  return client;
}

void ClientPool::Keep(const StringMap& settings, std::unique_ptr<Client> client) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back({settings, std::move(client), Deadline(kIdleTime)});
  changed_.notify_one();
}

void ClientPool::Close(std::unique_ptr<Client> client) {
  const std::scoped_lock lock(mutex_);
  closing_.push_back(std::move(client));
  changed_.notify_one();
}

void ClientPool::CloseClients() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    while (idle_.size() > kMaxIdleClients || (!idle_.empty() && idle_.front().expiry.passed())) {
      closing_.push_back(std::move(idle_.front().client));
      idle_.pop_front();
    }
    if (closing_.empty()) {
      changed_.wait_for(lock, idle_.empty() ? kIdleTime : idle_.front().expiry.left());
      continue;
    }
    std::vector<std::unique_ptr<Client>> batch = std::exchange(closing_, {});
    lock.unlock();
    batch.clear();
    lock.lock();
  }
}

bool Lease::TakeWarm() {
  do {
    Drop();
    client_ = pool_->Take(settings_);
  } while (client_ && (client_->CheckTrouble().worst != Failure::kNone || client_->CheckTrouble().all_down));
  return client_ != nullptr;
}

Status Lease::Renew() {
  Drop();
  TAMP_ASSIGN(client_, Client::Make(settings_));
  return {};
}

void Lease::GiveBack() {
  if (client_) pool_->Keep(settings_, std::move(client_));
}

void Lease::Drop() {
  if (client_) pool_->Close(std::move(client_));
}

}  // namespace tamp::stream
