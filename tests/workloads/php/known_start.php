<?php

Shop\serve((float)$argv[1]); // => Shop\serve
