#include "hal.h"

extern uint16_t latest[6];

void uplink_send(void)
{
    hal_send((const uint8_t *)latest, sizeof latest);
}
