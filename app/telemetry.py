from buddyledger.app.intake import Intake
from buddyledger.app.jobs import Job
from buddyledger.app.settings import Settings
from buddyledger.app.worker import Worker
from buddyledger.receiver.service import Service


def create(
    settings: Settings, service: Service, intake: Intake, worker: Worker, forwarder: Job | None
) -> Job | None:
    return None
