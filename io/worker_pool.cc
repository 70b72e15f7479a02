#include "io/worker_pool.h"

#include <system_error>

namespace etmprof {

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::StartThreadIfAllAreBusy() {
  if (closing_ || threads_.size() == most_threads_ || queue_.size() + running_ < threads_.size())
    return;
  try {
    threads_.emplace_back(&WorkerPool::Work, this, threads_.size());
  } catch (const std::system_error&) {
    most_threads_ = threads_.size();
  }
}

void WorkerPool::Submit(Task task) {
  std::unique_lock lock(mutex_);
  StartThreadIfAllAreBusy();
  if (threads_.empty()) {
    lock.unlock();
    return task(0);
  }
  has_room_.wait(lock, [&] { return failure_ || queue_.size() < most_threads_; });
  if (failure_) std::rethrow_exception(failure_);
  queue_.push_back(std::move(task));
  has_work_.notify_one();
}

void WorkerPool::Finish() {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return failure_ || (queue_.empty() && running_ == 0); });
  if (failure_) std::rethrow_exception(failure_);
}

// One task more than there are idle workers, so that none waits for the next to be made.
bool WorkerPool::WantsWork() {
  const std::scoped_lock lock(mutex_);
  return most_threads_ > 1 && queue_.size() + running_ <= most_threads_;
}

void WorkerPool::Share(Task task) {
  const std::scoped_lock lock(mutex_);
  StartThreadIfAllAreBusy();
  queue_.push_back(std::move(task));
  has_work_.notify_one();
}

void WorkerPool::Work(size_t worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (closing_) return;
    Task task = std::move(queue_.front());
    queue_.pop_front();
    ++running_;
    has_room_.notify_all();
    lock.unlock();
    std::exception_ptr failure;
    try {
      task(worker);
    } catch (...) {
      failure = std::current_exception();
    }
    task = nullptr;
    lock.lock();
    if (!failure_) failure_ = failure;
    --running_;
    has_room_.notify_all();
  }
}

}  // namespace etmprof
