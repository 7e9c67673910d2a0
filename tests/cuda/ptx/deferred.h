// Asynchronous work, put off until somebody waits for it.

namespace emu {

class Deferred {
  struct Task {
    Task* next;
    unsigned tag;
    void (*run)(void* closure);
  };
  Task *first, *last;
  unsigned groups;

 public:
  bool is_empty() const { return !first; }

  template <class Closure> void add(unsigned tag, const Closure& closure) {
    Task* const task = (Task*)malloc(sizeof(Task) + sizeof(Closure));
    *task = {nullptr, tag, [](void* copy) { (*(Closure*)copy)(); }};
    memcpy((void*)(task + 1), &closure, sizeof(Closure));
    last = (first ? last->next : first) = task;
  }

  // Does the oldest task with this tag, if there is one.
  bool run_one(unsigned tag) {
    for (Task *task = first, *before = nullptr; task; before = task, task = task->next) {
      if (task->tag != tag) continue;
      (before ? before->next : first) = task->next;
      if (last == task) last = before;
      return task->run(task + 1), free(task), true;
    }
    return false;
  }

  // PTX's `commit_group` and `wait_group`.
  template <class Closure> void add(const Closure& closure) { add(groups, closure); }
  void commit() { ++groups; }
  void finish_all_but(unsigned newest) {
    while (first && first->tag + newest < groups) run_one(first->tag);
  }

  void clear() {
    while (Task* const task = first) first = task->next, free(task);
  }
};

}  // namespace emu
