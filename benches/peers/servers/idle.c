/*
 * The cheapest sender filter that libmilter allows: it is shown the envelope
 * and the headers, declines everything else, and never objects.
 *
 * usage: idle unix:PATH | inet:PORT@HOST
 */
#include <stdio.h>
#include <sys/stat.h>

#include <libmilter/mfapi.h>

static sfsistat on_negotiate(SMFICTX *context, unsigned long offered_actions,
                             unsigned long offered_steps, unsigned long spare_a,
                             unsigned long spare_b, unsigned long *actions,
                             unsigned long *steps, unsigned long *answer_a,
                             unsigned long *answer_b)
{
    const unsigned long declined = SMFIP_NOCONNECT | SMFIP_NOHELO | SMFIP_NOUNKNOWN |
                                   SMFIP_NODATA | SMFIP_NOEOH | SMFIP_NOBODY;

    *steps = offered_steps & (declined | SMFIP_NR_HDR);
    *actions = 0;
    *answer_a = 0;
    *answer_b = 0;
    return SMFIS_CONTINUE;
}

static sfsistat on_envelope(SMFICTX *context, char **arguments)
{
    return SMFIS_CONTINUE;
}

static sfsistat on_header(SMFICTX *context, char *name, char *value)
{
    return SMFIS_NOREPLY;
}

static sfsistat on_message_end(SMFICTX *context)
{
    return SMFIS_CONTINUE;
}

int main(int argc, char **argv)
{
    struct smfiDesc description = {
        .xxfi_name = "idle",
        .xxfi_version = SMFI_VERSION,
        .xxfi_negotiate = on_negotiate,
        .xxfi_envfrom = on_envelope,
        .xxfi_envrcpt = on_envelope,
        .xxfi_header = on_header,
        .xxfi_eom = on_message_end,
    };

    /* Postfix connects as a user of its own. */
    umask(0);
    if (argc != 2 || smfi_register(description) != MI_SUCCESS ||
        smfi_setconn(argv[1]) != MI_SUCCESS || smfi_setbacklog(1024) != MI_SUCCESS) {
        fputs("usage: idle unix:PATH | inet:PORT@HOST\n", stderr);
        return 2;
    }
    return smfi_main() == MI_SUCCESS ? 0 : 1;
}
