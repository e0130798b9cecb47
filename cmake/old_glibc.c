/* What libstdc++ and other libraries built against glibc 2.36 use, for boards with an older glibc. */
#include <pthread.h>
#include <time.h>

/* From glibc 2.32. Zero is the safe value: there may be other threads. */
__attribute__((visibility("hidden"))) char __libc_single_threaded;

#if !HAS_CLOCKWAIT
/* From glibc 2.30. The older call measures `deadline` on CLOCK_REALTIME, so the remaining time is carried over. */
__attribute__((visibility("hidden"))) int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                                                 clockid_t clock, const struct timespec* deadline) {
  const long nanoseconds_per_second = 1000000000;
  const time_t maximum_wait_seconds = 3600; /* a longer wait could overflow a 32-bit time_t */
  struct timespec now;
  struct timespec real_deadline;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &real_deadline);

  const int is_shortened = deadline->tv_sec - now.tv_sec > maximum_wait_seconds;
  real_deadline.tv_sec += is_shortened ? maximum_wait_seconds : deadline->tv_sec - now.tv_sec;
  real_deadline.tv_nsec += deadline->tv_nsec - now.tv_nsec;
  if (real_deadline.tv_nsec < 0) {
    real_deadline.tv_nsec += nanoseconds_per_second;
    --real_deadline.tv_sec;
  } else if (real_deadline.tv_nsec >= nanoseconds_per_second) {
    real_deadline.tv_nsec -= nanoseconds_per_second;
    ++real_deadline.tv_sec;
  }
  const int status = pthread_cond_timedwait(condition, mutex, &real_deadline);
  return is_shortened ? 0 : status; /* 0 is a spurious wake-up, after which the caller waits again */
}
#endif
