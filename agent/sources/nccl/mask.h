// NCCL's one word of wanted event types. The agent and the site's plugin share it, and an operator can
// replace it in a running job, with ncclras. Callable from any thread.
#pragma once

// The word that the site's plugin gets in place of NCCL's. It may change it at any time.
int *tp_nccl_site_mask(void);

// When NCCL opens a communicator. own_events are those that the agent needs.
void tp_nccl_mask_share(int *nccl_mask, unsigned own_events);
// When it closes one. NCCL 2.32 clears its word after the last, and that is no operator's doing.
void tp_nccl_mask_release(void);

// Takes over what others have written to either word. Returns the mask that NCCL would have without the
// agent.
unsigned tp_nccl_mask_update(void);

// Call regularly: no event tells of a mask that turns all of them off.
void tp_nccl_mask_watch(void);

// The wishes for which NCCL gives an event of this type, since it also gives the parents of wanted events. 0
// for a type that the agent's wishes cannot bring about.
unsigned tp_nccl_wishes_behind(unsigned type);
