/* net.h: plain TCP on 127.0.0.1. */
#pragma once

/* Binds a free port without listening on it. While the returned socket is open the port refuses
 * connections and goes to nobody by chance, yet a server that asks for it by number gets it. */
int net_reserve(int *port);
/* A blocking socket whose reads give up when patience runs out. */
int net_connect(int port);
