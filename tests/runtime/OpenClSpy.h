// What OpenClSpy.c, which stands between the runtime and the real loader, sees and changes.
#pragma once

typedef struct OpenClSpy {
  long liveEvents, eventsMade;
  long sourceBuilds;
  long queuesMade;
  long liveObjects;     ///< contexts, queues, buffers, programs and kernels
  long buffersFromHost; ///< weights
  long bytesWritten, bytesRead, bytesMapped;
  long argumentsSet, launches; ///< the launches are those outside a command buffer
  char buildOptions[256];      ///< the last
  long maxBufferBytes;         ///< if not 0, the limit that the device reports and keeps to
  long hideDevices;
  long brokenPlatform;       ///< lists one, before the others, that fails to list its devices
  long claimGpu;             ///< every device says that it is one
  long inexactDivision;      ///< no device offers correct rounding
  long refuseRecording;      ///< a command buffer takes no launch
  long slowCopies, slowMaps; ///< microseconds that each call takes longer
  long stopClock;
  long otherDriver;   ///< changes the driver's version
  long forbidRelease; ///< a release then aborts
} OpenClSpy;
