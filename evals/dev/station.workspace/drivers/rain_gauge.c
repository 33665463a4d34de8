#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 7

int rain_gauge_read(void)
{
    return hal_read(RAIN_GAUGE_CHANNEL) / SCALE;
}
