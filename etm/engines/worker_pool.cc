#include "etm/engines/worker_pool.h"

namespace etmprof {

WorkerPool::WorkerPool(size_t workers) : workers_(workers) {
  if (workers == 1) return;
  for (size_t i = 0; i < workers; ++i) threads_.emplace_back(&WorkerPool::Work, this, i);
}

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Submit(Task task) {
  if (workers_ == 1) return task(0);
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return failure_ || queue_.size() < workers_; });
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
  return workers_ > 1 && queue_.size() + running_ <= workers_;
}

void WorkerPool::Share(Task task) {
  const std::scoped_lock lock(mutex_);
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
