#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/stream/kafka_client.h"

namespace tamp::stream {

// Keeps idle clients, and closes clients on a thread of its own, since that can block. Safe from any thread.
class ClientPool {
 public:
  ClientPool();
  ~ClientPool();

  // Null if none with these settings is idle.
  std::unique_ptr<Client> Take(const StringMap& settings);
  void Keep(const StringMap& settings, std::unique_ptr<Client> client);
  void Close(std::unique_ptr<Client> client);

 private:
  struct Idle {
    StringMap settings;
    std::unique_ptr<Client> client;
    Deadline expiry;
  };

  void CloseClients();

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  std::deque<Idle> idle_;  // The oldest first.
  std::vector<std::unique_ptr<Client>> closing_;
  std::thread closer_;
};

// The sole use of one client at a time. The client is closed at the end, unless it has been given back.
class Lease {
 public:
  Lease(std::shared_ptr<ClientPool> pool, StringMap settings)
      : pool_(std::move(pool)), settings_(std::move(settings)) {}
  Lease(Lease&&) = default;
  ~Lease() { Drop(); }

  // Takes an idle client whose connections have had no trouble, if there is one.
  bool TakeWarm();
  // Replaces the client with a new one.
  Status Renew();
  void GiveBack();

  explicit operator bool() const { return client_ != nullptr; }
  Client* operator->() const { return client_.get(); }
  Client& operator*() const { return *client_; }
  const StringMap& settings() const { return settings_; }
  const std::shared_ptr<ClientPool>& pool() const { return pool_; }

 private:
  void Drop();

  std::shared_ptr<ClientPool> pool_;
  StringMap settings_;
  std::unique_ptr<Client> client_;
};

}  // namespace tamp::stream
