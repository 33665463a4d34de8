#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 8

int thermometer_read(void)
{
    return hal_read(THERMOMETER_CHANNEL) / SCALE;
}
