#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 2

int anemometer_read(void)
{
    return hal_read(ANEMOMETER_CHANNEL) / SCALE;
}
