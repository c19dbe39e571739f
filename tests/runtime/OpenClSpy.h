// What OpenClSpy.c, which stands between the runtime and the real loader, sees and changes.
#pragma once

typedef struct OpenClSpy {
  long liveEvents, eventsMade;
  long sourceBuilds;
  long queuesMade;
  long liveObjects;     ///< contexts, queues, buffers, programs and kernels
  long buffersFromHost; ///< weights
  long bytesWritten, bytesRead;
  long maxBufferBytes; ///< if not 0, the limit that the device reports and keeps to
  long hideDevices;
  long stopClock;
  long otherDriver;   ///< changes the driver's version
  long forbidRelease; ///< a release then aborts
} OpenClSpy;
