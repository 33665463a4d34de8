#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 6

int pyranometer_read(void)
{
    return hal_read(PYRANOMETER_CHANNEL) / SCALE;
}
