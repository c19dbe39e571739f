// Runs a model that is part of this program: it loads no file, and needs no library.
#include "classifier.h"

#include <stdio.h>

int main(void) {
  static char workspace[CLASSIFIER_WORKSPACE_BYTES(1)];
  float features[CLASSIFIER_INPUT0_COUNT] = {1, 10}, scores[CLASSIFIER_OUTPUT0_COUNT];

  // In place of NULL, a host can pass its own parallel-for.
  int status = classifier_run(features, scores, workspace, NULL);
  if (status != 0) {
    fprintf(stderr, "%s\n", classifier_error(status));
    return 1;
  }
  printf("scores %g %g %g\n", scores[0], scores[1], scores[2]);
  return 0;
}
