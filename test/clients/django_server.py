# mypy: disable-error-code="import-untyped"
"""Serves each request on a thread of its own from Django's pool, sized by the line that the manual gives."""

import os

from django.conf import settings
from django.core.management import execute_from_command_line
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import path


def view(_: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(0.2)")
    print("served", flush=True)
    return HttpResponse()


urlpatterns = [path("", view)]
database = {
    "ENGINE": "django.db.backends.postgresql",
    "NAME": os.environ["PGDATABASE"],
    "OPTIONS": {"pool": {"min_size": 1, "max_size": int(os.environ["DB_POOL"])}},
}
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], DATABASES={"default": database})
execute_from_command_line(["django", "runserver", "--noreload", os.environ["ADDRESS"]])
