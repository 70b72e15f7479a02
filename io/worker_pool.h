#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace etmprof {

// Threads that take tasks from a short queue. A task is told its thread's number, so that each
// thread can have counts of its own. The queue is short so that a reader cannot run far ahead, and
// a running task can share its work when others are idle.
class WorkerPool {
 public:
  using Task = std::function<void(size_t worker)>;

  // With one worker, tasks run on the calling thread. Otherwise threads start as they are needed,
  // and the work goes on with as many as the system allows.
  explicit WorkerPool(size_t workers) : most_threads_(workers == 1 ? 0 : workers) {}
  ~WorkerPool();

  // These two wait, and throw what a task has thrown.
  void Submit(Task task);
  void Finish();

  // For a running task, which must not wait.
  bool WantsWork();
  void Share(Task task);

 private:
  void StartThreadIfAllAreBusy();
  void Work(size_t worker);

  size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<Task> queue_;
  size_t running_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace etmprof
