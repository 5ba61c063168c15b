// $op on dense tensors.

#include "padcheck_agent.h"

static const char *run(const padcheck_case *c)
{
    // Your kernel: read c->inputs[i].data and write c->outputs[i].data. An operand that is changed
    // in place is c->outputs[0].
    // The arguments, for padcheck_integers(c, name) and the like: $arguments.
    (void)c;
    return NULL;
}

int main(void)
{
    return padcheck_serve(run);
}
