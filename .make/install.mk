# make install, uninstall and deb. docs/daemon/install.md describes them.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:%/=%)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system

# To these alone: a make that a test starts must not inherit the defaults of another prefix.
install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export SYSCONFDIR := $(SYSCONFDIR)
install uninstall: export UNITDIR := $(UNITDIR)

.PHONY: install uninstall deb installable test-service
installable: all build/man/made
test-programs: installable

install:
	@.make/packages install build manual
	+@$(BUILD) installable
	@.make/install install

uninstall:
	@.make/install uninstall

deb:
	@.make/packages install build manual deb
	+@$(BUILD) installable
	@$(OWNER) .make/deb build

build/man/made: .make/manuals $(filter build/bin/%,$(PROGRAMS))
	$(call show,MAN)
	$(Q)rm -f $(@D)/*.1 && .make/manuals $(@D) && touch $@

test-service:
	@.make/packages install build manual deb vm service
	+@$(BUILD) installable gpu-double
	@$(OWNER) $(PYTHON) -B tests/run.py -- tests/service $(PYTEST_ARGS)
