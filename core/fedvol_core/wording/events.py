"""The coordinator's log events."""

from fedvol_core.wording.table import says

_EVENTS = {
    # The server
    "server-listening": "listening on {listening}; invitations say {address}",
    "server-out-of-reach": "{advice}",
    "server-stopping": "stopping: letting calls in progress finish",
    "server-stopped": "stopped",
    "server-unhealthy": "not healthy: {cause}",
    "server-healthy": "healthy again",
    "few-open-files": "this process may open {limit:,} files, so only about {providers:,} "
    "providers can be connected at once; raise the hard limit (`ulimit -Hn`) to {needed:,}",
    "metrics-published": "metrics at http://{metrics}/metrics",
    "scrape-failed": "a scrape failed",
    "call-answered": "{method} from {peer}: {code}",
    "call-failed": "a call failed",
    "log-in-failed": "failed log-in from {peer}",
    # Certificates
    "certificate-renewed": "renewed the coordinator's own certificate",
    "authority-redated": "the CA's certificate was not valid at this date, and now is; invitations "
    "made before cannot connect, so replace them with `fedvol study invite`",
    "certificate-loaded": "loaded a new certificate from {file}",
    "certificate-refused": "keeping the certificate in use: {cause}",
    "certificate-expiring": "{file} is valid only until {until}: renew it",
    # The store
    "store-unwritable": "the store cannot be written: {cause}",
    "store-not-compacted": "the store could not be compacted: {cause}",
    "erasure-delayed": "erased data is still in the store's log: {cause}",
    # Studies
    "study-created": "study {study} created, named {name!r}",
    "study-planned": "study {study} is planned",
    "study-valued": "study {study} is valued",
    "study-published": "study {study} is published",
    "enrolment-closed": "study {study} goes on without {late} that had not enrolled in time",
    "study-expired": "study {study} expired",
    "submissions-erased": "study {study} has reached its retention_days; submissions erased",
    "study-retried": "study {study} is tried again",
    "study-cancelled": "study {study} cancelled",
    "study-deleted": "study {study} deleted",
    "study-awaits-store": "study {study} cannot use the store: {cause}",
    "study-met-error": "study {study} met an error: {cause}",
    "study-set-aside": "study {study} failed {tries} times: {cause}",
    "study-failed": "study {study} failed: {cause}",
    # Providers
    "provider-enrolled": "study {study}: provider {provider} enrolled",
    "provider-sent": "study {study}: provider {provider} sent its {document}",
    "provider-declined": "study {study}: provider {provider} declined",
    "provider-left": "study {study}: provider {provider} left",
    "provider-reinvited": "study {study}: provider {provider} invited again",
    "provider-removed": "study {study}: provider {provider} removed",
}

for _code, _template in _EVENTS.items():
    says(_code)(_template.format)
