<?php

// A small site made with Twig. It keeps its compiled templates beside itself.
require '/usr/share/php/Twig/autoload.php';

final class Orders
{
    public function items(int $count): Generator
    {
        for ($i = 1; $i <= $count; $i++) {
            yield ['name' => "item <$i>", 'price' => $i * 1.25];
        }
    }

    public function show(): string
    {
        $loader = new Twig\Loader\ArrayLoader([
            'page' => '<html>{% block body %}{% endblock %}</html>',
            'row' => '<li>{{ item.name|title }}: {{ item.price|number_format(2) }}</li>',
            'orders' => '{% extends "page" %}{% block body %}' .
                '{% for item in items %}{% include "row" %}{% endfor %}{% endblock %}',
        ]);
        $twig = new Twig\Environment($loader, ['cache' => __DIR__ . '/cache']);
        return $twig->render('orders', ['items' => $this->items(100)]) .
            $twig->createTemplate('{{ 6 * 7 }} in all, of {{ [1, 2]|join(", ") }}')->render();
    }
}

echo (new Orders())->show();
