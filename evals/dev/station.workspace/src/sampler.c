#include "hal.h"

uint16_t latest[6];

void sample_all(void)
{
    for (int channel = 0; channel < 6; channel++)
        latest[channel] = hal_read(channel);
}
