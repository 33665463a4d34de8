#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 3

int barometer_read(void)
{
    return hal_read(BAROMETER_CHANNEL) / SCALE;
}
