"""A small Django application, which does what ruby/config.ru does."""

import json

from django.conf import global_settings, settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

PAGE = "<ul>{% for item in items %}<li>{{ item }}</li>{% endfor %}</ul>"
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.http.ConditionalGetMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]


def show(request, number):
    items = [json.dumps({"name": f"item {i}", "price": i * number}) for i in range(1, 31)]
    return HttpResponse(Engine().from_string(PAGE).render(Context({"items": items})))


urlpatterns = [path("orders/<int:number>", show)]
settings.configure(
    global_settings,
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="0" * 64,
    MIDDLEWARE=MIDDLEWARE,
)
application = get_wsgi_application()
