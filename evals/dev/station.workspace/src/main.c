#include "hal.h"
#include "timing.h"

void sample_all(void);

int main(void)
{
    for (;;) {
        hal_reset_after(WATCHDOG_TIMEOUT_S);
        sample_all();
        hal_sleep(SAMPLE_PERIOD_S);
    }
}
